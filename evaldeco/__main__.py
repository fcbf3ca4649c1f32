from evaldeco.cli import main

main()
