from satwarden.cli import main

main()
