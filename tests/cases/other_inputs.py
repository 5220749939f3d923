def lines(text):
    return text.replace(" / ", "\n") + "\n"


def numbered(text, header=""):
    first, *rows = text.split(" / ")
    return " / ".join([f"{header},{first}", *(f"{number},{row}" for number, row in enumerate(rows, 1))])
