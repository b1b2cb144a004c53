<posts>
  <row Id="1" PostTypeId="1" Title="Run Java on Linux." Tags="|java|" Body="&lt;p&gt;Call &lt;code&gt;fill()&lt;/code&gt; in Java.&lt;/p&gt;&lt;pre&gt;a = fill() ; fill() ; b = a&lt;/pre&gt;" />
  <row Id="2" PostTypeId="2" ParentId="1" Body="&lt;p&gt;Run Go on Linux. Call &lt;code&gt;sort()&lt;/code&gt; in Go.&lt;/p&gt;&lt;pre&gt;b = sort() ; a = b&lt;/pre&gt;" />
  <row Id="3" PostTypeId="2" ParentId="1" Body="&lt;p&gt;Run it. Call it in Java on Linux.&lt;/p&gt;" />
</posts>
