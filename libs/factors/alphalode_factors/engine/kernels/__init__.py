"""All compiled code. It imports only this folder and the top level's constants, whose digest names its cache."""
