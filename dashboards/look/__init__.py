"""The look that the console and the reports share: base.css for colours, type, cards and tables, and plots.py.

Neither needs a script, a file or a `style` attribute, so both work in a self-contained page and under the console's
content security policy. The theme follows the system, unless the root element has `data-theme="light"` or `"dark"`.
"""

from importlib.resources import files

from markupsafe import Markup

BASE_CSS = Markup(files(__package__).joinpath("base.css").read_text(encoding="utf-8"))
