"""The one training loop, and its parts.

The `Trainer` asks the `Schedule` for jobs and gives them to a pool of `Worker`s. In each worker a
`Collector` plays the kitchen and a `Learner` updates that worker's controllers.
"""
