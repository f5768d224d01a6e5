from fieldmark.cli.main import main

main()
