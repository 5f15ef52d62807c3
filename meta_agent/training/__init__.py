"""The one training loop, and its parts. Start reading at loop.py.

The `Trainer` asks a recipe for jobs and gives them to a pool of `Worker`s. In each worker a
`Collector` plays the kitchen and a `Learner` updates that worker's controllers.
"""
