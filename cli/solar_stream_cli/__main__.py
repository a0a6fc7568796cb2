from solar_stream_cli.app import main

main()
