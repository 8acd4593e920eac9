"""What the user is after: how a batch is made up, when the job is done, and what is reported.

`Complete` and `Find` share one mechanism: a bound on the errors left among the unlabeled rows (`betting`),
which holds however often it is looked at. `receipts` carry a job's state from round to round, `ledger` reads
them, `evidence` says what they prove, `calibration` and `plan` find the cheapest way on, `batch` draws it,
and `rounds` runs the steps. All of these work on plain arrays, and reach models only through `base.Models`.

A new goal is a subclass of `base.Goal`, beside `complete` and `find`.
"""
