from handoff_tui.main import main

main()
