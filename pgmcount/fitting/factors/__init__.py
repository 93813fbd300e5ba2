"""The E-step on a batch of rows with gaps: factors, their elimination, and the way back to weighted cases."""
