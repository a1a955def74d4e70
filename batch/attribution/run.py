"""The former name of `Trajectory`, until its last users have moved."""

from stallwatch.batch.runs.trajectory import Trajectory

Run = Trajectory
