"""What generated Options classes, modules and namespaces are built on."""
