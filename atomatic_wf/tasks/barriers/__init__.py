"""Energy barriers, by the nudged elastic band."""
