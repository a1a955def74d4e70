"""Reports as HTML, each in one file: of a session, a group of sessions, a comparison, a model or an attribution."""
