from rocelab.cli.main import main

main()
