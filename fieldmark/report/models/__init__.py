"""What each model has to show, as sections. The rest of `report` renders them, and knows no model."""
