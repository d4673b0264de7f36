from darapti.cli import main

main()
