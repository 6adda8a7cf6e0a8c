from main2main.cli import main

main(prog_name="main2main")
