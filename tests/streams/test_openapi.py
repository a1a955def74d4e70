"""The names in the OpenAPI specification are released, whatever the classes behind them are called."""

import json
import re

from stallwatch.streams.api.openapi import specification


def test_the_bodies_keep_their_names_and_each_reference_has_its_schema(open_gateway):
    spec = specification(open_gateway().http.app)
    referred_to = set(re.findall(r'"#/components/schemas/(\w+)"', json.dumps(spec)))
    assert {"Command", "Selection", "Verdict"} <= referred_to <= spec["components"]["schemas"].keys()
