from sklearn import datasets, linear_model, naive_bayes, pipeline, preprocessing, tree
from sklearn.model_selection import train_test_split

from pytest_claims import SEED, trial

METHODS = {
    "logistic": linear_model.LogisticRegression(max_iter=1000),
    "naive Bayes": naive_bayes.GaussianNB(),
    "tree": tree.DecisionTreeClassifier(random_state=SEED),
}


def accuracy(model, data, split):
    x, y = getattr(datasets, f"load_{data}")(return_X_y=True)
    x_train, x_test, y_train, y_test = train_test_split(x, y, random_state=split)
    scaled = pipeline.make_pipeline(preprocessing.StandardScaler(), model)
    return scaled.fit(x_train, y_train).score(x_test, y_test)


def test_three_methods(claim):
    """On digits, logistic regression beats the two others by over a point."""
    cells = {name: {} for name in METHODS}
    for name, model in METHODS.items():
        for data in ("digits", "wine", "breast_cancer"):
            score = trial(accuracy, model=model, data=data, split=SEED)
            cells[name][data] = score.named(name, unit="%")
    print(claim.table(cells, seeds=10, label="accuracy").to_latex())
    ours = cells.pop("logistic")["digits"]
    claim.greater(ours, {name: row["digits"] for name, row in cells.items()}, by=0.01)
