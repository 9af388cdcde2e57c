"""Figures and the report page, made from arrays, tables and spaces."""
