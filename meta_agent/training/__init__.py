"""The one training loop, and its parts. Start reading at loop.py.

The `Trainer` asks a schedule for jobs and gives them to a pool of `Worker`s. In each worker a
`Collector` plays the scene and a `Learner` updates that worker's controllers.
"""
