"""The one boundary to models: loading, sites, the packed pass, generation and servers."""
