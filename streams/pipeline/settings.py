"""The settings that are in force. Those of the monitor that was started last count for all of its journal."""

from typing import NamedTuple

from stallwatch.monitor.config import EngineConfig
from stallwatch.streams.store.monitor import StoredSettings


class InForce(NamedTuple):
    """One version of the settings. Version 0 are a command's own, on a journal that no monitor has stored any in."""

    version: int
    config: EngineConfig
    config_json: str
    idle: float

    def updated(self, stored: StoredSettings) -> "InForce":
        if stored.version == self.version or stored.config_json is None or stored.idle is None:
            return self
        config = self.config
        if stored.config_json != self.config_json:
            config = EngineConfig.model_validate_json(stored.config_json)
        return InForce(stored.version, config, stored.config_json, stored.idle)
