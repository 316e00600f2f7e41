"""The readiness audit: when lifting out would succeed, and whether the task's signals know it."""
