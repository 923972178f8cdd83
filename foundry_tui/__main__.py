from foundry_tui.cli import main

main()
