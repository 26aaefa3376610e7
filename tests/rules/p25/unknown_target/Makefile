test:
	pytest
