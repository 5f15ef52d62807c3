<!-- The strongbox, and a sprung button. What the button does is in with_button.py. -->
<mujoco model="strongbox with a button">
  <include file="strongbox.xml"/>
  <worldbody>
    <body name="button" pos="0.2 0.14 0.05">
      <joint name="button" type="slide" axis="0 0 1" range="-0.02 0" stiffness="60" damping="2"/>
      <geom type="cylinder" size="0.015 0.02" mass="0.005" rgba="0.2 0.7 0.3 1"/>
    </body>
  </worldbody>
</mujoco>
