"""What an experiment is, what each of its trials is given, and what a trial returns.

Start with `experiment`, which holds a call of `trial(...)` and builds the call for each trial.

Making an experiment:

- `signatures` checks its arguments against its function, and `call_text` writes it out as text.
- `call_site` finds the source of the user's call of `trial`, for gates.
- `command` makes an experiment of a command line. It is a `Launcher`, which `launcher` defines.
- `revision_program` is the interface of an experiment that runs at a git revision.

What a trial is given:

- `draws` has what varies from trial to trial: a seed, a batch of seeds or an example.
- `placeholders` has `SEED`, `SEEDS` and `FOLDER`, and `examples` has `sampled_from`.
- `configs/` lets placeholders into the configurations of pydantic and OmegaConf.

What a trial returns:

- `batches` splits the result of a batch into one for each seed.
- `encoding` turns a result into JSON text, and `properties` limits what its properties may cost.
- `results` holds that text, and turns it back into the value that a check reads.
"""
