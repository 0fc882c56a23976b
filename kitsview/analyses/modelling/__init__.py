"""What the Predict and Survival menus share: the task, the fitted model and its reports."""
