"""An edit of your own: project a contrast's direction out of every token of the prompt."""

import cyclopts

import darapti


def main(model: str, contrast: str = "existence", triplets: int = 16) -> None:
    options = {"triplets": triplets, "languages": "en"}
    before = darapti.probe(model, contrasts=contrast, **options)
    direction = darapti.load_direction(before, contrast)

    def project_out(activations):
        unit = direction.unit.to(activations)
        return activations - (activations @ unit)[:, None] * unit

    with darapti.intervene(direction.site, project_out, name="projected", position="prompt"):
        after = darapti.evaluate(model, **options)
    print(darapti.compare(before, after))


if __name__ == "__main__":
    cyclopts.run(main)
