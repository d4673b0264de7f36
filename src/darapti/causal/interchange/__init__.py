"""The interchange test: does the verdict follow a variable that is swapped between items?"""
