from fdp_core.cli import main

main()
