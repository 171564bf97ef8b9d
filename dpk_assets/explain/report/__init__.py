"""`dpk report`: the page, the dataset card and the folder to publish."""
