"""python -m docs.generate     after a change to a command, a setting or a key"""

from docs.generate.pages import current_pages

if __name__ == "__main__":
    for path, text in current_pages().items():
        path.write_text(text, "utf-8")
