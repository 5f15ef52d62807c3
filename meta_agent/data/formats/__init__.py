"""The file formats of recordings and datasets: tutorial .npz files, Minari and LeRobot."""
