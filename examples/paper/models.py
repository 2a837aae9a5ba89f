from sklearn import datasets
from sklearn.model_selection import train_test_split
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

NEIGHBOURS = 15


def accuracy(*, seed, data, scale):
    x, y = getattr(datasets, f"load_{data}")(return_X_y=True)
    x_train, x_test, y_train, y_test = train_test_split(x, y, test_size=1 / 3, random_state=seed)
    model = make_pipeline(StandardScaler() if scale else None, KNeighborsClassifier(NEIGHBOURS))
    return model.fit(x_train, y_train).score(x_test, y_test)
