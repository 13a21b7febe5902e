"""Three experiments with an added storm, each of which defines a store by its behaviour. docs/stores.md has the method."""
