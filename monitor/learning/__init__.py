"""From labels and outcomes to calibrations. Only this package needs numpy and river."""
