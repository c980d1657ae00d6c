from support.command_line import gradpath as gradpath
