from mrp_ei.cli import main

main()
