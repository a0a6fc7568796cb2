"""The process's entry point."""

import gc


def main() -> None:
    # Loading modules and importing files make many objects and no garbage. By default the
    # collector would go over them again and again, and once more at exit.
    gc.set_threshold(100_000)
    from solar_stream_cli import app

    try:
        app.main()
    finally:
        gc.freeze()


if __name__ == "__main__":
    main()
