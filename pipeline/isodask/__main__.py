from isodask.cli import main

main()
