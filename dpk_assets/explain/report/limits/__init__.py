"""The limit control: what a step would keep if one of its limits lay elsewhere."""
