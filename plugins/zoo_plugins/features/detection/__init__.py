"""Scene graphs predicted from pixels."""
