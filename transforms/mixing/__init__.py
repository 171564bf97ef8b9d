"""Steps that join, choose and weigh documents for a training set."""
