from isodask.commands.cli import main

main()
