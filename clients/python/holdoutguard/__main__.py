from holdoutguard.cli import main

main(prog_name="holdoutguard")
