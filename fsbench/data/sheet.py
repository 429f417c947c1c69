"""A contact sheet of one episode."""

from PIL import Image, ImageDraw, ImageFont

from fsbench.data.imageset import ImageSet
from fsbench.data.pipelines import Pipeline
from fsbench.episodes import Episode

COLUMNS = 20
MARGIN = 4
SUPPORT_COLOUR = (0, 114, 178)


def contact_sheet(data: ImageSet, episode: Episode, pipeline: Pipeline) -> Image.Image:
    """Each class's support images, framed in blue, and then its queries, with the pixels that a model gets."""
    step, title = pipeline.size + 2 * MARGIN, max(18, pipeline.size // 4)
    classes = [
        (episode.support[episode.support_labels == label], episode.query[episode.query_labels == label])
        for label in range(episode.ways)
    ]
    counts = [len(support) + len(query) for support, query in classes]
    heights = [title + -(-count // COLUMNS) * step for count in counts]
    sheet = Image.new("RGB", (min(COLUMNS, max(counts)) * step, sum(heights)), "white")
    draw, font = ImageDraw.Draw(sheet), ImageFont.load_default(title * 0.6)
    for label, (support, query) in enumerate(classes):
        top = sum(heights[:label])
        caption = f"{data.pool.classes[episode.classes[label]]}: {len(support)} support, {len(query)} queries"
        draw.text((MARGIN, top + title * 0.2), caption, "black", font)
        for place, row in enumerate([*support, *query]):
            x, y = place % COLUMNS * step, top + title + place // COLUMNS * step
            if place < len(support):
                draw.rectangle((x, y, x + step - 1, y + step - 1), SUPPORT_COLOUR)
            sheet.paste(Image.fromarray(pipeline.pixels(*data.images([row]))), (x + MARGIN, y + MARGIN))
    return sheet
