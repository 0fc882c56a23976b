"""Patients: their files, their record and what its columns mean."""
