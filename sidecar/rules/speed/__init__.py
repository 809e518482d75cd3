"""Why a server is slow."""
