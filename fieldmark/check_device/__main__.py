from fieldmark.check_device.command import main

main()
