"""Spark's event log, said as the kinds that text logs have, so that one set of reducers serves both."""
