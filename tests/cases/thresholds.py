import model
import polars as pl


def day_and_night(rng, genuine=400, impostor=3000):
    day, night = model.independent(rng, genuine, impostor, 5.5), model.independent(rng, genuine, impostor, 4)
    return pl.concat(
        [day.with_columns(light=pl.lit("day")), night.with_columns(pl.col("score") + 1, light=pl.lit("night"))]
    )
