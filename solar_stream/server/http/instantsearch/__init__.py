"""The routes that Algolia's open-source clients call: InstantSearch's, and search-insights'.

`queries` reads each search's `parameters`, and writes its reply. `events` takes the clicks.
"""
