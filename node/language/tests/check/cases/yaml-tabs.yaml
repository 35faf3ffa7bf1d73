application: tabs
messages:
	Order:
		format: json
