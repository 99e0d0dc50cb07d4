from traycast_robot.cli import main

main()
